"""What front ends may use of the layers below the engine: the records that a Job takes and gives, and plain tools."""

from pmux.dispatcher.events import Result, TaskRecord
from pmux.storage.hosts import expand_hosts, split_host_path
from pmux.worker.fast.allocator import keep_freed_memory
from pmux.worker.files.compressed import MAGIC_SIZE, codec_of
from pmux.worker.files.drafts import Draft
from pmux.worker.files.globs import for_python, has_wildcard
from pmux.worker.files.lister import working_folder
from pmux.worker.files.mounts import outages
from pmux.worker.files.ranges import file_blocks, last_line_start
from pmux.worker.process.scratch import remove_file
from pmux.worker.stages.python_links import reported_failure
from pmux.worker.stages.stream import BLOCK_SIZE, as_bytes, whole_lines
from pmux.worker.wire.protocol import LOCAL, STREAM, Input, Place, Ready, Selector
