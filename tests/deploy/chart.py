"""Helpers that render the Helm chart."""

import json
import subprocess

import yaml
from harness import ROOT

CHART = ROOT / "deploy/helm/tandem"
OWNERS = ("StatefulSet", "Deployment", "ScaledJob")

# These values exercise the templates' branches that the default values do not.
EVERYTHING = {
    "imagePullSecrets": [{"name": "registry"}],
    "tls": {"clientSecretName": "tandem-client"},
    "coordinator": {
        "httpNames": ["bench.example:8443"],
        "keepLogsDays": 7,
        "keepArtifactsDays": 0,
        "keepSamplesDays": "forever",
        "keepFilesDays": 7,
        "env": [{"name": "no_proxy", "value": "chat.example"}],
        "storage": {"className": "fast"},
        "service": {"type": "LoadBalancer", "annotations": {"a": "b: c"}},
        "nodeSelector": {"role": "services"},
    },
    "pools": {
        "cpu": {"scaling": "keda", "idleSeconds": 2},
        "nvidia": {"enabled": True, "scaling": "keda", "image": {"repository": "tandem-cuda"}},
        "amd": {"enabled": True, "scaling": "hpa", "supplementalGroups": [44, 109]},
        "intel": {
            "enabled": True,
            "replicas": 0,
            "pythons": {"nightly": "/opt/a b/python"},
            "extraArgs": ["--memory-limit-mb=1000"],
            "env": [{"name": "HF_HOME", "value": "/models"}],
            "volumes": [{"name": "models", "persistentVolumeClaim": {"claimName": "models"}}],
            "volumeMounts": [{"name": "models", "mountPath": "/models"}],
        },
    },
}


def run(*command, text="", status=0):
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def helm(verb, values, *flags, release="tandem", namespace="tandem", status=0):
    command = ["helm", verb, release, CHART, "--namespace", namespace, "--values=-", *flags]
    return run(*command, text=json.dumps(values), status=status)


def render(values, **keys):
    return [item for item in yaml.safe_load_all(helm("template", values, **keys).stdout) if item]


def pod_templates(objects):
    """Returns the pod templates, keyed by the name of the object that owns each."""
    specs = {item["metadata"]["name"]: item["spec"] for item in objects if item["kind"] in OWNERS}
    return {name: spec.get("jobTargetRef", spec)["template"] for name, spec in specs.items()}
