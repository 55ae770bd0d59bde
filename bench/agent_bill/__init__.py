"""The parts of bench/agents.py: the clients, their conversations, and a provider that keeps a bill."""

import sys
from pathlib import Path

# The client tests' harness starts the gateway, checks requests and writes streams.
sys.path.append(str(Path(__file__).resolve().parents[2] / "tests/clients"))
