"""The pages for people without a terminal."""

from fastapi import FastAPI

from incentiva.service.context import Service


def add_to(app: FastAPI, service: Service) -> None:
    pass
