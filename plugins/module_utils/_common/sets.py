"""Helpers for sets that are maintained incrementally."""

from __future__ import annotations

from typing import TypeVar

Member = TypeVar("Member")


def set_membership(members: set[Member], member: Member, *, is_member: bool) -> None:
    """Add `member` to `members` or discard it."""
    if is_member:
        members.add(member)
    else:
        members.discard(member)
