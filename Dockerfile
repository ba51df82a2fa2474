# Untested: this image has not been built or run. See docs/deployment.md.
FROM python:3.11-slim

# pg_dump and pg_restore, for `threadkeep backup` and `restore`, and OpenMP for the embedded model.
RUN apt-get update \
    && apt-get install -y --no-install-recommends postgresql-client libgomp1 \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /app
COPY requirements.lock .
RUN pip install --no-cache-dir --require-hashes --no-deps -r requirements.lock
COPY pyproject.toml README.md LICENSE ./
COPY alembic alembic
COPY assistant assistant
COPY memory memory
COPY tools tools
RUN pip install --no-cache-dir --no-deps --no-build-isolation .
# `docker build --build-arg OCR=1 .` makes an image that reads scans and photos.
ARG OCR=
RUN [ -z "$OCR" ] || pip install --no-cache-dir --no-build-isolation ".[ocr]"

RUN useradd --create-home threadkeep && install -d -o threadkeep -m 700 /data
USER threadkeep
WORKDIR /data
ENV THREADKEEP_HOST=0.0.0.0 THREADKEEP_DATA_DIR=/data HF_HOME=/data/models
VOLUME /data
EXPOSE 8765

# The first start downloads the encoder and, without THREADKEEP_MODEL, the embedded model.
HEALTHCHECK --start-period=10m CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8765/healthz')"]
ENTRYPOINT ["threadkeep"]
CMD ["serve"]
