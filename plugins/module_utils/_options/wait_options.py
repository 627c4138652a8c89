"""The parsed options of a task: what the parsers return on the controller, and what the builders accept.

These values are serialized for a target host. A field can be a scalar, a tuple, a frozenset, a JSON dict or list, or
a NamedTuple of any module under module_utils.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple, Union

if TYPE_CHECKING:
    # These imports also make Ansible add the modules to the payload of an async task, whose deserializer needs them.
    from .._client.config.settings import ConnectionSettings
    from .._common.resource_types import KindName, ObjectKey
    from .._conditions.checks.count_constraint import CountConstraint
    from .._conditions.dependent.active_checks import ActiveCheck
    from .._conditions.model.requirement import ExpectedCondition
    from .._conditions.model.versions import VersionConstraint
    from .._conditions.network.settings import NetworkSettings


class TimingOptions(NamedTuple):
    """Durations are in seconds. A `timeout` of 0 requests a single check."""

    timeout: float
    stable_for: float
    stuck_timeout: float | None
    poll_interval: float
    fail_fast: bool


class IgnorePattern(NamedTuple):
    """One entry of `ignore`. Each field can contain shell wildcards."""

    kind: str
    namespace: str
    name: str


class ExpressionSource(NamedTuple):
    """A JMESPath expression that is not yet compiled."""

    option: str
    text: str
    # The text for messages, without secrets.
    display_text: str


class RequirementOptions(NamedTuple):
    """What each selected object must satisfy."""

    state: str
    min_uptime: float
    conditions: tuple[ExpectedCondition, ...]
    phases: tuple[str, ...]
    image_tag: str | None
    schedulable: bool | None
    drainable: bool
    kubelet_version: VersionConstraint | None
    revision: str | None
    active_checks: tuple[ActiveCheck, ...]
    expect: ExpressionSource | None
    fail_if: ExpressionSource | None
    extract: ExpressionSource | None
    check_generation: bool
    require_pods: bool
    allow_unplaced: bool
    requires_cni: bool
    rules: tuple[RuleOptions, ...]

    @property
    def uses_expressions(self) -> bool:
        rule_expressions = (rule.requirement.uses_expressions for rule in self.rules)
        return any((self.expect, self.fail_if, self.extract, *rule_expressions))


class RuleOptions(NamedTuple):
    """One kind of one entry of `rules`."""

    kind: KindName
    requirement: RequirementOptions
    allow_unused: bool

    @property
    def reads_fields(self) -> bool:
        return bool(self.requirement.conditions or self.requirement.phases or self.requirement.uses_expressions)


class SelectionTarget(NamedTuple):
    """A set of objects, from selection options or from manifests. It becomes one ResourceCheck."""

    kinds: tuple[KindName, ...]
    namespaces: tuple[str, ...]
    requirement: RequirementOptions
    count_constraint: CountConstraint
    ignore: tuple[IgnorePattern, ...]
    part: str
    label_selector: str = ""
    field_selector: str = ""
    where: ExpressionSource | None = None
    node_role: str | None = None
    only_critical_pods: bool = False
    require_scheduling: bool = False
    exclude_cron_job_runs: bool = False
    if_permitted: bool = False
    # Pairs of a CRD name and the versions that it must serve.
    served_versions: tuple[tuple[str, frozenset[str]], ...] = ()
    from_manifest: bool = False
    # By object name and then container name, the image in the manifest.
    images: dict[str, dict[str, str]] | None = None
    # The names of the objects whose manifests set spec.suspend or spec.paused.
    idle_names: frozenset[str] = frozenset()
    # The names of the Helm hooks that run only on install, and so keep their images after an upgrade.
    install_hook_names: frozenset[str] = frozenset()
    # By Job name, ttlSecondsAfterFinished. None if the manifests have no Job with a TTL.
    job_ttls: dict[str, int] | None = None

    @property
    def uses_expressions(self) -> bool:
        return bool(self.where) or self.requirement.uses_expressions


class CategoryTarget(NamedTuple):
    """`kind: all`. The kinds of each selection are replaced with `other_kinds` and those that discovery lists."""

    other_kinds: tuple[KindName, ...]
    selections: tuple[SelectionTarget, ...]
    part: str

    @property
    def uses_expressions(self) -> bool:
        return any(selection.uses_expressions for selection in self.selections)


class KindRestriction(NamedTuple):
    """The kinds to which an option applies."""

    option: str
    # The kinds as an error message names them.
    description: str
    built_in_kinds: frozenset[str] = frozenset()
    allows_custom_resources: bool = False


class ManifestOptions(NamedTuple):
    """The options that apply to the objects of `src`, `definition` or a Helm release."""

    # Empty selects every kind.
    kinds: tuple[KindName, ...]
    kind_restrictions: tuple[KindRestriction, ...]
    requirement: RequirementOptions
    match_images: bool
    # Whether a Job that its TTL has deleted can count as complete.
    allow_expired_jobs: bool
    ignore: tuple[IgnorePattern, ...]
    part: str


class RemoteManifestTarget(NamedTuple):
    """`remote_src: true`. The host that connects reads `paths`, and replaces this with the targets for the objects."""

    paths: tuple[str, ...]
    recursive: bool | None
    # The manifests of `definition`, which the controller has read.
    definition_objects: list[dict[str, Any]]
    namespace: str
    manifest_options: ManifestOptions

    @property
    def uses_expressions(self) -> bool:
        return self.manifest_options.requirement.uses_expressions


class HelmReleaseTarget(NamedTuple):
    """Helm releases, whose manifests are known only once the wait has read them from the cluster."""

    names: tuple[str, ...]
    namespace: str
    manifest_options: ManifestOptions
    # The task has options that apply to the objects, so an empty release fails.
    requires_objects: bool

    @property
    def uses_expressions(self) -> bool:
        return self.manifest_options.requirement.uses_expressions


class DryRunObject(NamedTuple):
    key: ObjectKey
    # The manifest as JSON.
    content: str
    # The Namespace or CRD in the same manifests that must be applied first, or "".
    prerequisite: str


class DryRunTarget(NamedTuple):
    """`state: accepted`: manifests that the API server must admit."""

    objects: tuple[DryRunObject, ...]
    part: str

    @property
    def uses_expressions(self) -> bool:
        return False


class ApiServerTarget(NamedTuple):
    """The options of wait_api, or of an `api` entry of `resources`."""

    # The URLs of the API server endpoints. Empty selects the server of the connection.
    hosts: tuple[str, ...]
    count_constraint: CountConstraint
    version: VersionConstraint | None
    authenticate: bool
    components: bool
    min_uptime: float
    ignore: tuple[IgnorePattern, ...]
    part: str

    @property
    def uses_expressions(self) -> bool:
        return False


class NetworkTarget(NamedTuple):
    """The options of wait_network. It is always the only target of its task."""

    settings: NetworkSettings
    ignore: tuple[IgnorePattern, ...]

    @property
    def uses_expressions(self) -> bool:
        return False


# Each type has a parser in parsers/ and an entry in the table of builders/checks.py. There are two exceptions.
# The check of a NetworkTarget needs the task's client and deadline, and is built by _execution/network.py.
# _execution/remote_manifests.py replaces a RemoteManifestTarget.
Target = Union[
    SelectionTarget,
    CategoryTarget,
    RemoteManifestTarget,
    HelmReleaseTarget,
    DryRunTarget,
    ApiServerTarget,
    NetworkTarget,
]


class WaitOptions(NamedTuple):
    # The task's own values. K8S_AUTH_*, `~` and `$VAR` are resolved on the host that connects.
    connection: ConnectionSettings
    timing: TimingOptions
    targets: tuple[Target, ...]
    on_timeout: str
    log_lines: int
    # In seconds since the epoch, on the controller's clock.
    timeout_from: float | None
    progress: bool | None
    label: str
    # All the task's rules. The requirement of a target has them only if they can apply to it.
    rules: tuple[RuleOptions, ...]
    # The files under `src` that were not read as manifests.
    skipped_files: tuple[str, ...]

    @property
    def uses_expressions(self) -> bool:
        return any(target.uses_expressions for target in self.targets)

    @property
    def uses_kubectl(self) -> bool:
        return bool(self.connection.kubectl)
