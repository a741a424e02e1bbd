"""A split vocabulary, under torchrun. The two ranks talk over loopback alone."""

import os
import subprocess
import sys

from support import PACKAGE, Case, needs_gpu

LOOPBACK = {
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    "NCCL_NET": "Socket",
    "NCCL_NET_PLUGIN": "none",
    "NCCL_IB_DISABLE": "1",
    "NCCL_RAS_ENABLE": "0",
}


class Sharding(Case):
    def test_two_ranks(self):
        rendezvous = ("--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1")
        torchrun = (sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *rendezvous)
        # On `timeout`'s signal torchrun ends its ranks, which subprocess's own would leave running.
        command = ("timeout", "120", *torchrun, PACKAGE / "tests/on_ranks.py", self.device)
        environment = os.environ | LOOPBACK | {"NCCL_DEBUG": "WARN"}
        ranks = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        self.assertEqual((ranks.returncode, ranks.stderr.count("Ran 6 tests")), (0, 2), ranks.stdout + ranks.stderr)


@needs_gpu
class ShardingOnGpu(Sharding):
    device = "cuda"
