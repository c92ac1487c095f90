"""Kubernetes' own control plane on loopback, and a stand-in for a node.

No container runtime is needed: the node runs each pod's command as a plain process, with the
environment and the files that the pod's specification gives it.
"""

import json
import math
import os
import secrets
import subprocess
import sys
from base64 import b64decode

from tests.support import programs
from tests.support.places import CACHE
from tests.support.processes import bare_environment, free_port, kill_tree, until

PROGRAMS = CACHE / "kubernetes"
NAMESPACE = "fcluster"


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes, self.port = folder, [], free_port()

    def start(self):
        programs.install(PROGRAMS, "kubernetes-server", "kubernetes-client", "etcd")
        folder, token, key = self.folder, secrets.token_hex(), self.folder / "accounts.key"
        (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
        subprocess.run(["openssl", "genrsa", "-out", key], check=True)
        etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self._start(
            "etcd",
            data_dir=folder / "etcd",
            listen_client_urls=etcd,
            advertise_client_urls=etcd,
            listen_peer_urls=peer,
            initial_advertise_peer_urls=peer,
            initial_cluster=f"default={peer}",
        )
        self._start(
            "kube-apiserver",
            etcd_servers=etcd,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            endpoint_reconciler_type="none",
            secure_port=self.port,
            cert_dir=folder,
            token_auth_file=folder / "tokens",
            authorization_mode="RBAC",
            service_account_issuer="https://kubernetes.default.svc",
            service_account_key_file=key,
            service_account_signing_key_file=key,
        )
        self.admin = self.kubeconfig("admin", token)
        until(lambda: self.kubectl("get", "--raw=/readyz", check=False).stdout == "ok", 90)
        self._start(
            "kube-controller-manager", kubeconfig=self.admin, secure_port=0, leader_elect="false"
        )

    def stop(self):
        for process in self.processes:
            kill_tree(process.pid)
            process.wait()

    def kubeconfig(self, name, token):
        server = {"server": f"https://127.0.0.1:{self.port}"}
        server["certificate-authority"] = str(self.folder / "apiserver.crt")
        context = {"cluster": "c", "user": "u", "namespace": NAMESPACE}
        config = {
            "current-context": "c",
            "clusters": [{"name": "c", "cluster": server}],
            "users": [{"name": "u", "user": {"token": token}}],
            "contexts": [{"name": "c", "context": context}],
        }
        (path := self.folder / f"{name}.kubeconfig").write_text(json.dumps(config))
        return path

    def kubectl(self, *words, check=True):
        command = [PROGRAMS / "bin/kubectl", "--kubeconfig", self.admin, *words]
        command.append(f"--cache-dir={self.folder}")
        done = subprocess.run(command, capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done

    def get(self, *words):
        return json.loads(self.kubectl("get", *words, "--output=json").stdout)

    def spawn(self, name, command, environment):
        with (self.folder / f"{name}.log").open("ab") as log:
            options = {"cwd": self.folder, "env": environment, "stdout": log, "stderr": log}
            self.processes.append(subprocess.Popen(command, **options))
        return self.processes[-1]

    def _start(self, program, **flags):
        words = (f"--{name.replace('_', '-')}={value}" for name, value in flags.items())
        self.spawn(program, [PROGRAMS / "bin" / program, *words], {})


class Node:
    """`words` replaces words of the pods' commands, such as a port."""

    def __init__(self, cluster, words):
        self.cluster, self._words, self.running, self.environments = cluster, words, {}, {}

    def sync(self):
        """Start the pods that are new or must restart, and report on those that have ended."""
        for pod in self.cluster.get("pods")["items"]:
            name = pod["metadata"]["name"]
            if pod["status"]["phase"] in ("Succeeded", "Failed"):
                continue
            code = self.running[name].poll() if name in self.running else None
            restarts = {"Always": code is not None, "OnFailure": bool(code), "Never": False}
            if name not in self.running or restarts[pod["spec"]["restartPolicy"]]:
                self._start(pod)
                self._report(name, "Running")
            elif code is not None:
                self._report(name, "Failed" if code else "Succeeded")

    def _start(self, pod):
        name, spec, (container,) = pod["metadata"]["name"], pod["spec"], pod["spec"]["containers"]
        (home := self.cluster.folder / name).mkdir(exist_ok=True)
        words, volumes = dict(self._words), {v["name"]: v for v in spec.get("volumes", [])}
        environment = bare_environment(
            PATH=os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()]),
            PREFECT_HOME=home,
            DO_NOT_TRACK=1,
        )
        for mount in container.get("volumeMounts", []):
            if source := volumes[mount["name"]].get("configMap"):
                words[mount["mountPath"]] = str(home)
                for file, text in self._data("configmap", source).items():
                    (home / file).write_text(text)
            else:  # It is the service account's token.
                token = self.cluster.kubectl("create", "token", spec["serviceAccountName"]).stdout
                environment["KUBECONFIG"] = str(self.cluster.kubeconfig(name, token.strip()))
        self.environments[name] = self._variables(container)
        command = [words.get(word, word) for word in container["args"]]
        self.running[name] = self.cluster.spawn(
            name, command, environment | self.environments[name]
        )

    def _variables(self, container):
        variables = {}
        for source in container["envFrom"]:
            ((kind, reference),) = source.items()
            variables |= self._data(kind.removesuffix("Ref"), reference)
        for variable in container.get("env", []):
            match variable.get("valueFrom"):
                case {"secretKeyRef": reference}:
                    value = self._data("secret", reference)[reference["key"]]
                case {"resourceFieldRef": {"resource": "requests.cpu"}}:
                    cpu = container["resources"]["requests"]["cpu"]
                    value = str(math.ceil(int(cpu[:-1]) / 1000)) if cpu.endswith("m") else cpu
                case _:
                    value = variable.get("value", "")
            variables[variable["name"]] = value
        return variables

    def _data(self, kind, reference):
        data = self.cluster.get(kind, reference["name"])["data"]
        return {k: b64decode(v).decode() for k, v in data.items()} if kind == "secret" else data

    def _report(self, name, phase):
        status = json.dumps({"status": {"phase": phase}})
        self.cluster.kubectl("patch", "pod", name, "--subresource=status", f"--patch={status}")
