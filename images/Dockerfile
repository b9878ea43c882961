# The built-in images, for hosts that build them with Docker. One target each.
ARG BASE=python:3.12-slim

FROM ${BASE} AS base
ENV PYTHONPATH=/opt PYTHONUNBUFFERED=1 HOME=/tmp
# Where GKE mounts the node's driver.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64
WORKDIR /tmp
CMD ["python"]

FROM base AS probe
COPY probe/probe /opt/probe
RUN chmod -R a+rX /opt/probe
USER 65532:65532

FROM base AS nslookup
COPY nslookup/nslookup /usr/local/bin/
RUN chmod a+rx /usr/local/bin/nslookup
USER 65532:65532

FROM base AS operator
COPY operator/requirements.lock /opt/
RUN python -m pip install --no-cache-dir --no-deps -r /opt/requirements.lock
COPY operator/reference_operator /opt/reference_operator
RUN chmod -R a+rX /opt
USER 65532:65532
ENTRYPOINT ["python", "-m", "reference_operator"]

FROM base AS tensorflow
COPY tensorflow/requirements.lock /opt/
RUN python -m pip install --no-cache-dir --no-deps -r /opt/requirements.lock
COPY probe/probe /opt/probe
COPY tensorflow/workloads /opt/workloads
RUN chmod -R a+rX /opt/probe /opt/workloads
USER 65532:65532

FROM base AS tensorflow-gpu
COPY tensorflow/requirements-gpu.lock /opt/
RUN python -m pip install --no-cache-dir --no-deps -r /opt/requirements-gpu.lock
COPY probe/probe /opt/probe
COPY tensorflow/workloads /opt/workloads
RUN chmod -R a+rX /opt/probe /opt/workloads
USER 65532:65532

FROM base AS pytorch-gpu
COPY pytorch/requirements-gpu.lock /opt/
RUN python -m pip install --no-cache-dir --no-deps -r /opt/requirements-gpu.lock
COPY probe/probe /opt/probe
COPY pytorch/torch_workloads /opt/torch_workloads
RUN chmod -R a+rX /opt/probe /opt/torch_workloads
USER 65532:65532
