# The image of tune/kuberay.yaml. In the checkout's root: docker build -f tune/Dockerfile -t NAME .
FROM python:3.11-slim
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /usr/src/corefgrid
COPY setup.cfg pyproject.toml constraints.txt README.md LICENSE ./
COPY corefgrid corefgrid
COPY datamodules datamodules
COPY lightning_modules lightning_modules
COPY jobs jobs
COPY tune tune
# For another build of torch than PyPI's: --build-arg TORCH_INDEX=ADDRESS
ARG TORCH_INDEX
RUN [ -z "$TORCH_INDEX" ] \
    || pip install --no-cache-dir --constraint constraints.txt --index-url "$TORCH_INDEX" torch
RUN pip install --no-cache-dir --constraint constraints.txt '.[cluster]' \
    && corefgrid install-spacy-model

# Where GKE mounts the GPU's driver.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib:/usr/local/nvidia/lib64
ENV PATH=$PATH:/usr/local/nvidia/bin
# The image has no C compiler, which torch's Triton kernels would need.
ENV TORCH_DISABLE_NATIVE_JIT=1

RUN useradd --create-home --uid 1000 ray
USER 1000
WORKDIR /home/ray
# Without this file Ray probes the clouds' metadata addresses, even with usage statistics off.
RUN touch ray_bootstrap_config.yaml
