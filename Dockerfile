FROM python:3.12-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY engine engine
COPY service service
COPY migrations migrations
RUN python -m venv /opt/longmix
RUN /opt/longmix/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.12-slim
COPY --from=build /opt/longmix /opt/longmix
RUN useradd --uid 10001 --create-home longmix
USER 10001
WORKDIR /home/longmix
ENV PATH=/opt/longmix/bin:$PATH LONGMIX_HOST=0.0.0.0 LONGMIX_PORT=8000
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import os, urllib.request; urllib.request.urlopen('http://127.0.0.1:' + os.environ['LONGMIX_PORT'] + '/health/ready')"]
ENTRYPOINT ["longmix"]
CMD ["serve"]
