#!/bin/sh
# The smoke suite's CPU tests as one would write them by hand. Its files are in the working folder, and made already.
set -eu
export KUBECONFIG="$PWD/kubeconfig"
trap 'kind delete cluster --name benchmark' EXIT

kind create cluster --name benchmark --image "$1" --wait 5m
kind load image-archive --name benchmark operator.tar tensorflow.tar
kubectl apply --server-side --filename operator.yaml
kubectl wait --for condition=Established crd/tfjobs.kubeflow.org
kubectl rollout status --namespace tfjob-reference deployment/reference-operator --timeout 5m
# The webhook may need a moment more.
for _ in $(seq 300); do kubectl apply --filename jobs.yaml && break; sleep 0.2; done
kubectl wait --for condition=Succeeded --filename jobs.yaml --timeout 5m
kubectl logs cpu-single-worker-worker-0 | grep 'matmul on CPU: sum = 553779200'
for index in 0 1; do kubectl logs "cpu-all-reduce-worker-$index" | grep -F '[11, 22, 33]'; done
