"""Fetches the messages of the agent on this host.

It is also sent as source text, so it must not import from this collection.
"""

import select
import socket
import sys

# Precedes the JSON list of messages in the command's output.
MESSAGES_MARKER = "kubeready-messages "
# The `timeout` that makes the agent exit.
STOP_TIMEOUT = -1.0


def poll_agent(socket_name: str, *, timeout: float) -> None:
    """Print the agent's messages as soon as it has any, or an empty list after `timeout` seconds."""
    with socket.socket(socket.AF_UNIX) as agent_socket:
        try:
            agent_socket.connect("\0" + socket_name)
        except OSError:
            print(MESSAGES_MARKER + '[{"unavailable": "the agent process did not outlive its command"}]', flush=True)
            return
        agent_socket.sendall(b"%f\n" % timeout)
        poller = select.poll()
        poller.register(agent_socket, select.POLLIN)
        # With an empty event mask, poll() reports only a hang-up of stdout, which means that the controller has exited.
        poller.register(sys.stdout, 0)
        if [descriptor for descriptor, _event in poller.poll()] == [agent_socket.fileno()]:
            response = agent_socket.makefile().readline()
            print(MESSAGES_MARKER + response, flush=True)
            if response:
                agent_socket.sendall(b"ack")
