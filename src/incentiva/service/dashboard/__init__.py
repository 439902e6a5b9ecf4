"""The dashboard: a campaign's results and its weekly work, for people without a terminal."""

from fastapi import FastAPI

from incentiva.service.context import Service
from incentiva.service.dashboard.routes import Dashboard


def add_to(app: FastAPI, service: Service) -> None:
    Dashboard(service).add_to(app)
