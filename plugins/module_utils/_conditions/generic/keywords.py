"""Classifies the words that operators use in condition types, reasons and phases."""

from __future__ import annotations

import re
from functools import lru_cache

HEALTHY = "healthy"
PROGRESSING = "progressing"
UNHEALTHY = "unhealthy"
UNKNOWN = "unknown"

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_MAX_PHRASE_LENGTH = 200


def _make_word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_UNHEALTHY_WORDS = _make_word_set("""
    aborted abort backoff blocked broken canceled cancelled conflict conflicted conflicting corrupted crash crashed
    critical dead declined degraded denied disconnected down err error errored errors exceeded expired fail failed
    failing failure failures fatal faulted faulty forbidden inadmissible incompatible inconclusive insufficient invalid
    lost misconfigured missing offline orphan orphaned problem red refused rejected revoked stalled stuck timeout
    unable unauthorized unavailable unhealthy unreachable unrecoverable unschedulable unsuccessful unsupported
    violated violation already fallback bad evicted exception exhausted illegal killed malformed misconfiguration panic
""")
_PROGRESSING_WORDS = _make_word_set("""
    awaiting init new outdated partial partially paused pending planned progress queued requested scheduled stopped
    submitted suspended terminated deleted unknown unready unsynced wait warn warning yellow inactive halted
    incomplete outofsync inprogress notready hibernated maintenance delayed
""")
# Steady states, although they end in "ing" like the words for operations in progress.
_STEADY_STATE_WORDS = _make_word_set("running serving listening passing working streaming scraping monitoring")
_HEALTHY_WORDS = _STEADY_STATE_WORDS | _make_word_set("""
    accepted activated active admitted allocated applied approved attached authenticated available bound complete
    completed compliant configured connected converged created current deployed done enabled enforced established
    executed exists finished fulfilled green healthy imported initialized initialised installed issued live loaded
    normal ok online operational passed processed programmed promoted propagated provisioned published reachable ready
    reconciled registered released resolved restored satisfied stable started succeed succeeded success successful
    successfully sync synced synchronized uptodate updated upgraded up usable valid validated verified
    alive authorized bootstrapped exported functional good joined mounted replicated steady synchronised unsealed
""")
# A False condition whose type ends in one of these means "not applicable" as often as "not yet".
_OPTIONAL_WORDS = _make_word_set(
    "active enabled running started updated upgraded up working normal current promoted monitoring"
)
# Preliminary steps, which alone are no evidence of readiness.
_PRELIMINARY_WORDS = _make_word_set("""
    acknowledged added approved assigned claimed detected discovered downloaded fetched initialised initialized
    initiated launched observed parsed prepared pulled received registered rendered requested reserved selected started
    triggered
""")
# Outcomes that describe a whole object, even after the name of one component (DeploymentAvailable).
_OVERALL_STATE_WORDS = _make_word_set("""
    accepted active applied available complete completed deployed healthy ready reconciled running succeeded success
    successful sync synced synchronised synchronized uptodate
""")
# What an operator prepares before it starts the workload.
_PREREQUISITE_WORDS = _make_word_set("""
    account cache certificate certificates config configmap credentials dependencies finalizer namespace network
    prerequisites pvc rbac secret secrets storage volume volumes
""")
# Words before the last word of a condition type that do not name a component.
_WHOLE_OBJECT_WORDS = _make_word_set("all fully has is object reconcile reconciliation resource resources successfully")
# A True condition with one of these words is no error, but it is no evidence of readiness either.
_ADVERSE_WORDS = _make_word_set("""
    abnormal changed deprecated detached disabled disrupted drained drift drifted empty frozen full high idle ignored
    interrupted limited locked low needed needs obsolete preempted pressure quarantined removed required requires
    restarted retry sealed skipped slow stale superseded throttled vulnerable
""")
_NEGATIVE_PREFIXES = ("un", "mis", "non", "over")
# A kind whose name ends in one of these runs to completion, so Running does not mean ready.
_RUN_TO_COMPLETION_WORDS = _make_word_set(
    "job run workflow task backup restore migration build import export test analysis scan execution"
)
_LONG_RUNNING_WORDS = _make_word_set("cron scheduled scaled session service")
_COMPLETION_WORDS = _make_word_set(
    "complete completed done executed finished pass passed restored succeed succeeded success successful"
)
_TERMINAL_FAILURE_WORDS = _make_word_set("aborted canceled cancelled failed")
_FAILURE_WORDS = _make_word_set("failed failure error errors errored")
_TRANSITION_WORDS = _make_word_set("creating deleting provisioning updating upgrading")
_NEGATIONS = _make_word_set("not no non cannot never without out partially")
# With one of these, a phrase that ends in a completion word still describes a wait or a preliminary step.
_UNFINISHED_WORDS = _make_word_set("awaiting be for initialising initializing to until waiting")
_IN_PROGRESS_WORDS = _make_word_set("""
    applying bootstrapping building configuring creating deleting deploying initializing initialising installing
    issuing migrating pending progress progressing provisioning reconciling reconfiguring recovering resizing
    restarting restoring rolling rollout scaling starting stopping syncing terminating updating upgrading waiting
""")


def split_words(phrase: str) -> list[str]:
    """Split a CamelCase or delimited `phrase` into lowercase words."""
    normalized = " ".join(_WORD.findall(phrase[:_MAX_PHRASE_LENGTH])).lower()
    return (
        normalized.replace("up to date", "uptodate")
        .replace("back off", "backoff")
        .replace("timed out", "timeout")
        .split()
    )


@lru_cache(maxsize=1024)
def classify_phase(phrase: str) -> str:
    words = split_words(phrase)
    if not _UNHEALTHY_WORDS.isdisjoint(words) and words[0] != "no" and words[-2:] != ["scaling", "down"]:
        return UNHEALTHY
    if not (_PROGRESSING_WORDS.isdisjoint(words) and _NEGATIONS.isdisjoint(words)):
        return PROGRESSING
    # In ProvisioningSucceeded, the word that ends in "ing" names the operation that has finished.
    has_finished = not _COMPLETION_WORDS.isdisjoint(words[-1:]) and _UNFINISHED_WORDS.isdisjoint(words)
    if not has_finished and any(word.endswith("ing") and word not in _STEADY_STATE_WORDS for word in words):
        return PROGRESSING
    return UNKNOWN if _HEALTHY_WORDS.isdisjoint(words) else HEALTHY


def _is_error_negated(words: list[str]) -> bool:
    """Whether a negation applies to the error word: in NoErrors and NotDegraded, but not in NotFoundError."""
    return not {"no", "without"}.isdisjoint(words) or any(
        word in ("not", "non", "never") and next_word in _UNHEALTHY_WORDS for word, next_word in zip(words, words[1:])
    )


def _split_condition_type(condition_type: str) -> list[str]:
    return split_words(condition_type.rpartition("/")[2])


@lru_cache(maxsize=1024)
def classify_condition_type(condition_type: str) -> str:
    """Return the category of an object whose condition of `condition_type` is True."""
    words = _split_condition_type(condition_type)
    if not words:
        return UNKNOWN
    is_negated = not _NEGATIONS.isdisjoint(words)
    if words[0] in _IN_PROGRESS_WORDS and words[-1] in ("up", "down", "out"):
        return PROGRESSING
    if not _UNHEALTHY_WORDS.isdisjoint(words) and (words[-1] not in _HEALTHY_WORDS or is_negated):
        return HEALTHY if _is_error_negated(words) else UNHEALTHY
    if words[-1] in _HEALTHY_WORDS or (words[0] in _HEALTHY_WORDS and words[-1] in ("refs", "references")):
        return UNHEALTHY if is_negated else HEALTHY
    return PROGRESSING if words[-1] in _IN_PROGRESS_WORDS or words[0] in ("waiting", "pending") else UNKNOWN


def is_optional(condition_type: str) -> bool:
    return not _OPTIONAL_WORDS.isdisjoint(split_words(condition_type)[-1:])


def is_transition(condition_type: str) -> bool:
    return not _TRANSITION_WORDS.isdisjoint(split_words(condition_type)[-1:])


def is_run_to_completion_kind(kind: str) -> bool:
    # A JobSet runs to completion as its Jobs do.
    words = split_words(kind.removesuffix("Set") if kind.endswith("JobSet") else kind)
    return not _RUN_TO_COMPLETION_WORDS.isdisjoint(words[-1:]) and _LONG_RUNNING_WORDS.isdisjoint(words)


def is_preliminary(condition_type: str) -> bool:
    return not _PRELIMINARY_WORDS.isdisjoint(split_words(condition_type)[-1:])


def _list_component_words(condition_type: str, kind: str) -> list[str]:
    """Return the words of `condition_type` that name a component, or none if it describes the object of `kind`."""
    subject = [word for word in _split_condition_type(condition_type)[:-1] if word not in _WHOLE_OBJECT_WORDS]
    return subject if set(subject).isdisjoint(split_words(kind)) else []


@lru_cache(maxsize=1024)
def is_step(condition_type: str, kind: str, *, is_only_condition: bool) -> bool:
    """Whether `condition_type` reports one step in the setup of an object of `kind`, such as CacheVolumeCreated."""
    component_words = _list_component_words(condition_type, kind)
    if not component_words:
        return False
    outcome = _split_condition_type(condition_type)[-1]
    is_partial = outcome not in _OVERALL_STATE_WORDS or component_words[-1] in _PREREQUISITE_WORDS
    return outcome == "created" or (is_only_condition and is_partial and outcome not in _UNHEALTHY_WORDS)


def is_positive_by_convention(condition_type: str, reason: str, kind: str) -> bool:
    """Whether a True condition of an unclassified type counts as positive for an object of `kind`.

    The type must state a capability or an outcome (Discoverable, Advertised), unless `reason` reports a success.
    """
    words, reason_category = _split_condition_type(condition_type), classify_phase(reason)
    if not words or classify_phase(" ".join(words)) != UNKNOWN or reason_category in (PROGRESSING, UNHEALTHY):
        return False
    if not _ADVERSE_WORDS.isdisjoint(words) or words[-1].startswith(_NEGATIVE_PREFIXES):
        return False
    is_whole_outcome = not (is_preliminary(condition_type) or _list_component_words(condition_type, kind))
    return is_whole_outcome and (words[-1].endswith(("able", "ible", "ed")) or reason_category == HEALTHY)


def is_spec_applied_type(condition_type: str) -> bool:
    """Whether `condition_type` reports that a part of the spec has been applied, such as TopologyReconciled."""
    return split_words(condition_type)[-1:] in (["reconciled"], ["uptodate"])


def is_terminal_failure(phrase: str) -> bool:
    return not _TERMINAL_FAILURE_WORDS.isdisjoint(split_words(phrase))


def is_completion(phrase: str) -> bool:
    """Whether `phrase` reports the completion of a run (BackupCompleted), not of one step (TargetReady)."""
    words = [word for word in split_words(phrase) if word not in _RUN_TO_COMPLETION_WORDS and word != "is"]
    return words in (["ready"], ["available"], ["ready", "to", "use"]) or (
        bool(words) and words[0] in _COMPLETION_WORDS
    )


def is_failure_reason(reason: str) -> bool:
    words = split_words(reason)
    return not _is_error_negated(words) and not _FAILURE_WORDS.isdisjoint(
        words[-1:] + [word for word in words[:1] if word == "failed"]
    )


def is_in_progress(phrase: str) -> bool:
    """Whether `phrase` names an active operation.

    This is narrower than PROGRESSING, because a component may be permanently paused, unknown or inactive.
    """
    return not _IN_PROGRESS_WORDS.isdisjoint(split_words(phrase)) or split_words(phrase)[-2:] == ["not", "ready"]
