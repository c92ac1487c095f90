# Gives the gpu worker a GPU. The host needs the NVIDIA Container Toolkit, and a driver for CUDA 13.
services:
  gpu-worker:
    image: fcluster:0.4.0-cuda
    build: {context: .., dockerfile: docker/Dockerfile, target: cuda}
    command: [fcluster, worker, gpu, --device, cuda]
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu, compute, utility]}
