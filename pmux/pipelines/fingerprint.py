"""Everything but the datum that a result is taken to depend on."""

import json
import os

from pmux.engine.environment import job_locale, passed_variables, shipments
from pmux.engine.options import Options
from pmux.pipelines.spec import Spec, leaves
from pmux.pipelines.trees import blocks_of, digest_of, digest_of_words
from pmux.pipelines.words import files_named, mentions_of
from pmux.worker.files.dependencies import content_mark, digest

# Results from before datums were kept apart may be wrong, and their keys lack this.
_EDITION = "apart"


def transform_digest(spec: Spec, options: Options) -> str:
    cmd, stdin, env, accepted = spec.transform
    variables = {"LC_ALL": job_locale(), **passed_variables(options.env), **env}
    given = {"PFS", "PWD", *(pfs.name for pfs in leaves(spec.input))}
    environment = {name: value for name, value in {**os.environ, **variables}.items() if name not in given}
    contents = [(name, digest_of(blocks_of(path))) for name, path, _ in shipments(options.ship_files)]
    contents += ((path, content_mark(path)) for path in files_named(spec.transform, {**environment, "PWD": "."}))
    inherited = digest((), set(mentions_of(spec.transform).variables) - {"PATH"}, environment)
    parts = [cmd, stdin, variables, sorted(accepted), spec.salt, contents, inherited]
    return digest_of_words([_EDITION, json.dumps(parts, sort_keys=True)])
