"""Decides which hosts share a wait, which of them runs it, and through which host it reaches the cluster.

Hosts share a wait if they require the same and belong to the same cluster. A host belongs to the cluster that its own
kubeconfig connects to. A host without a kubeconfig belongs to the cluster that has it as a Node.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from .host_state import HostState
from .identity import ClusterIdentity, expand_aliases


class Membership(NamedTuple):
    # Equal only for hosts of the same cluster.
    cluster_id: str
    # The host on which the modules run.
    delegate: str


def _build_membership(identity: ClusterIdentity | None, delegate: str) -> Membership:
    return Membership(identity.uid if identity and identity.uid else f"host {delegate}", delegate)


class HostGroups:
    """The hosts of a play, as seen from the host `own_name`. Reading `hostvars` is costly, so it is done on demand."""

    def __init__(
        self,
        own_name: str,
        play_hosts: Iterable[str],
        active_hosts: Iterable[str],
        hostvars: Mapping[str, Mapping[str, Any]],
    ) -> None:
        """`active_hosts` are the `play_hosts` that have not failed or become unreachable."""
        self._play_hosts = list(play_hosts)
        self._active_hosts = set(active_hosts)
        self._hostvars = hostvars
        self._states: dict[str, HostState] = {}
        self.own_state = self._get_state(own_name)

    def _get_state(self, name: str) -> HostState:
        if name not in self._states:
            self._states[name] = HostState(name, self._hostvars[name])
        return self._states[name]

    def _is_concurrent(self, state: HostState) -> bool:
        """Return whether `state` is current, and not from an earlier batch or an earlier run of the role."""
        if state.end_time:
            return state.end_time >= self.own_state.plan["start_time"]
        if not state.plan:
            return False
        # Ansible counts a host as failed at once, before it has run the `always` tasks that set its end time.
        return state.name in self._active_hosts or any(result.get("failed") for result in state.stage_results.values())

    def _iter_concurrent_states(self) -> Iterator[HostState]:
        return filter(self._is_concurrent, map(self._get_state, self._play_hosts))

    def is_node(self, state: HostState, identity: ClusterIdentity | None) -> bool:
        """Return whether the host is a Node of the cluster. An alias that another host has too proves nothing."""
        if not identity:
            return False
        aliases = (state.aliases & identity.node_aliases) - expand_aliases([identity.client_host])
        if state.name.lower() in aliases:
            return True
        other_states = (self._get_state(name) for name in self._play_hosts if name != state.name)
        return any(aliases) and bool(aliases.difference(*(other.aliases for other in other_states)))

    def _iter_known_clusters(self, state: HostState) -> Iterator[tuple[str, ClusterIdentity | None]]:
        yield from state.peer_identities.items()
        yield from ((peer.name, peer.identity) for peer in self._iter_concurrent_states() if peer.has_kubeconfig)

    def find_membership(self, state: HostState) -> Membership | None:
        """Return None for a host that has no kubeconfig and is a Node of no known cluster."""
        if explicit_host := state.plan["explicit_host"]:
            return _build_membership(None, explicit_host)
        if not state.plan["needs_identity"]:
            return _build_membership(None, state.name)
        if not state.lacks_kubeconfig:
            return _build_membership(state.identity, state.name)
        for peer_name, identity in self._iter_known_clusters(state):
            if self.is_node(state, identity):
                return _build_membership(identity, peer_name)
        return None

    def list_checked_peers(self) -> list[str]:
        """Return the hosts whose clusters have been searched for this host's Node."""
        return list({name: None for name, identity in self._iter_known_clusters(self.own_state) if identity})

    def list_search_peers(self, *, is_exhaustive: bool) -> list[str]:
        """Return the hosts through which to search for this host's Node: one for each cluster that is known.

        Hosts that are not in the role now, as with `serial` or `strategy: free`, may have a kubeconfig too. They are
        added if `is_exhaustive`, or if no cluster is known.
        """
        peers_by_cluster: dict[str, str] = {}
        unknown_peers = []
        for state in map(self._get_state, self._play_hosts):
            clusters: dict[str, ClusterIdentity | None] = {**state.peer_identities}
            if state.has_kubeconfig:
                clusters[state.name] = state.identity
            elif state.name in self._active_hosts and not (self._is_concurrent(state) and state.lacks_kubeconfig):
                unknown_peers.append(state.name)
            for name, identity in clusters.items():
                peers_by_cluster.setdefault(_build_membership(identity, name).cluster_id, name)
        names = [*peers_by_cluster.values(), *(unknown_peers if is_exhaustive or not peers_by_cluster else ())]
        return [name for name in dict.fromkeys(names) if name != self.own_state.name]

    def _iter_group(self) -> Iterator[HostState]:
        """Yield the hosts that can share a wait with this one, itself included, those with a kubeconfig first."""
        own_membership = self.find_membership(self.own_state)
        if not own_membership:
            return
        for lacks_kubeconfig in (False, True):
            for state in self._iter_concurrent_states():
                if (
                    state.lacks_kubeconfig is lacks_kubeconfig
                    and state.plan["requirements_digest"] == self.own_state.plan["requirements_digest"]
                    and (membership := self.find_membership(state))
                    and membership.cluster_id == own_membership.cluster_id
                ):
                    yield state

    def is_leader(self) -> bool:
        """Return whether this host runs the wait of its group: it is the first that has not finished."""
        unfinished_states = (state for state in self._iter_group() if not (state.end_time or state.is_finished))
        return next(unfinished_states, None) is self.own_state

    def _can_adopt_results(self, peer: HostState) -> bool:
        own_state = self.own_state
        if not peer.is_finished or any(result.get("unreachable") for result in peer.stage_results.values()):
            return False
        if not peer.is_ready or own_state.plan["explicit_host"]:
            return True
        if own_state.lacks_kubeconfig:
            # A wait that ended before this host's Node registered has not checked it.
            return self.is_node(own_state, peer.identity)
        # Another host's single check does not overrule this host's own.
        return bool(own_state.passed_check or not peer.passed_check)

    def find_finished_wait(self) -> HostState | None:
        """Return the host whose results apply to this one, or None if a wait has yet to run."""
        if self.own_state.is_finished:
            return self.own_state
        return next(filter(self._can_adopt_results, self._iter_group()), None)
