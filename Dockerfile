# Any image with Python 3.11 or later, its venv module and glibc will do.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
RUN python -m venv /opt/opgolden
ENV PATH=/opt/opgolden/bin:$PATH PIP_NO_CACHE_DIR=1
WORKDIR /source
# Dependencies first, so that a change to the code reuses their layer.
COPY requirements.txt .
RUN pip install --no-deps --only-binary :all: -r requirements.txt
COPY pyproject.toml README.md ./
COPY app app
# The check fails if requirements.txt leaves a dependency out.
RUN pip install --no-deps . && pip check

FROM ${BASE}
COPY --from=build /opt/opgolden /opt/opgolden
ENV PATH=/opt/opgolden/bin:$PATH PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1
# Numeric, so that Kubernetes can tell it is not root.
USER 10001:10001
EXPOSE 8000
# http.client, since urllib would send this to any HTTP_PROXY the container is given.
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["python", "-c", \
    "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["opgolden"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
