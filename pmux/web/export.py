"""A job's page as one file. This needs nothing of the `web` extra."""

from pmux.web.pages import render
from pmux.web.report import JobReport


def job_page(log_folder: str, job_id: str) -> str:
    return render("job", f"Job {job_id}", JobReport(log_folder, job_id).data() | {"saved": True})
