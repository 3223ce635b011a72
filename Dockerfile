ARG BASE=debian:12-slim

FROM ${BASE} AS build
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates npm python3-venv
COPY . /source
RUN python3 -m venv /opt/iostrata && /opt/iostrata/bin/pip install --constraint /source/requirements.lock /source

FROM ${BASE} AS common
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates fio python3 && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/iostrata /opt/iostrata
ENV PATH=/opt/iostrata/bin:$PATH IOSTRATA_WORKER_DIR=/var/lib/iostrata/worker IOSTRATA_FROM_IMAGE=1

FROM common AS storage
# LVM, mdadm and iscsiadm are the host's own, which match its daemons and follow its configuration.
RUN apt-get update && apt-get install -y --no-install-recommends btrfs-progs cryptsetup-bin e2fsprogs fdisk nvme-cli \
    xfsprogs && rm -rf /var/lib/apt/lists/*
ENV IOSTRATA_IN_CONTAINER=1
CMD ["iostrata-worker", "run"]

FROM common AS dashboard
# Its sadf reads the sa files that people import.
RUN apt-get update && apt-get install -y --no-install-recommends sysstat && rm -rf /var/lib/apt/lists/*
RUN useradd --system --create-home --home-dir /var/lib/iostrata iostrata && install -d -o iostrata /scratch /enrolment
USER iostrata
EXPOSE 8640
CMD ["iostrata", "serve", "--address", "0.0.0.0"]
