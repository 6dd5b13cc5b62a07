# docker build -f docker/Dockerfile .                        for the CPU
# docker build -f docker/Dockerfile --build-arg TORCH=cuda .  for NVIDIA GPUs
FROM python:3.11-slim
ARG TORCH=cpu
RUN useradd --uid 1000 --create-home jury && install -d -o jury -m 700 /data
RUN --mount=type=bind,target=/source sh /source/docker/install.sh /source /opt/latentjury "$TORCH"
ENV PATH=/opt/latentjury/bin:$PATH LATENTJURY_HOME=/data HF_HOME=/data/huggingface PYTHONUNBUFFERED=1
USER jury
WORKDIR /data
EXPOSE 8000
ENTRYPOINT ["latentjury"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000", "--no-worker"]
