apiVersion: v2
name: tandem
description: A benchmark service for PyTorch, with a coordinator and pools of workers
type: application
version: 0.5.0
appVersion: 0.5.0
kubeVersion: ">=1.25.0-0"
