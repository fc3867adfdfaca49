"""For `uvicorn opgolden.main:app`."""

from opgolden.service.app import create_app

app = create_app()
