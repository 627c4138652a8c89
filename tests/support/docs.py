"""Extracts the code examples from the manual."""

import re

import yaml

from .ansible import REPOSITORY_ROOT


def read_code_blocks(page, language="yaml"):
    return re.findall(rf"```{language}\n(.*?)```", (REPOSITORY_ROOT / page).read_text(), re.DOTALL)


def read_example_tasks(page):
    return [task for block in read_code_blocks(page) for task in yaml.safe_load(block)]
