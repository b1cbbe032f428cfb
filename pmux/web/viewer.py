"""The viewer's routes: two pages, and their data as JSON."""

import json
import threading
from collections import OrderedDict

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from pmux.engine.joblog import Record, log_path
from pmux.errors import PmuxError
from pmux.web.joblist import JobList, read_query, whole_number
from pmux.web.pages import render
from pmux.web.refusal import Refusal
from pmux.web.report import JobReport

_REPORTS_KEPT = 4


class _Reports:
    """The latest to be asked for, so that a page that follows a job has only the log's new lines read."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._kept: OrderedDict[str, JobReport] = OrderedDict()
        self._lock = threading.Lock()

    def data(self, job: str, since: int = 0) -> Record:
        try:
            log_path(self._folder, job)
        except PmuxError:
            raise Refusal(404, f"there is no job {job!r}") from None
        with self._lock:
            report = self._kept[job] = self._kept.get(job) or JobReport(self._folder, job)
            self._kept.move_to_end(job)
            if len(self._kept) > _REPORTS_KEPT:
                self._kept.popitem(last=False)
            return report.data(since)


def viewer_routes(log_folder: str) -> APIRouter:
    routes = APIRouter()
    jobs = JobList(log_folder)
    reports = _Reports(log_folder)
    threading.Thread(target=jobs.preload, name="pmux-preload", daemon=True).start()

    @routes.get("/")
    def list_page(request: Request) -> Response:
        return HTMLResponse(render("list", "Jobs", jobs.data(read_query(request.query_params))))

    @routes.get("/history")
    def history_page(request: Request) -> Response:
        query = read_query({**request.query_params, "via": "gateway"})
        return HTMLResponse(render("list", "Gateway history", jobs.data(query)))

    @routes.get("/jobs/{job}")
    def job_page(job: str) -> Response:
        return HTMLResponse(render("job", f"Job {job}", reports.data(job)))

    @routes.get("/api/jobs")
    def list_data(request: Request) -> Response:
        return _json(jobs.data(read_query(request.query_params)))

    @routes.get("/api/jobs/{job}")
    def job_data(job: str, request: Request) -> Response:
        return _json(reports.data(job, whole_number(request.query_params, "since", 0)))

    return routes


def _json(data: Record) -> Response:
    """In ASCII, since a name that is not UTF-8 holds lone surrogates."""
    return Response(json.dumps(data, separators=(",", ":")), media_type="application/json")
