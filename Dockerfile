ARG BASE=debian:12-slim

FROM ${BASE} AS build
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates npm python3-venv
COPY . /source
RUN python3 -m venv /opt/iostrata && /opt/iostrata/bin/pip install --constraint /source/requirements.lock /source

FROM ${BASE}
RUN apt-get update && apt-get install -y --no-install-recommends fio python3 && rm -rf /var/lib/apt/lists/* \
    && useradd --system --create-home --home-dir /var/lib/iostrata iostrata
COPY --from=build /opt/iostrata /opt/iostrata
ENV PATH=/opt/iostrata/bin:$PATH IOSTRATA_DATA_DIR=/var/lib/iostrata
USER iostrata
EXPOSE 8640
CMD ["iostrata", "up", "--listen"]
