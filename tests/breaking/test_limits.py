import json
import subprocess
import sys
from pathlib import Path

MOST_KB = 2_500_000


def test_past_each_limit_there_is_a_refusal_and_no_more_memory_than_a_laptop_has(tmp_path):
    command = [sys.executable, Path(__file__).with_name("limits.py"), tmp_path]
    answers = list(map(json.loads, subprocess.check_output(command, text=True).splitlines()))
    assert len(answers) == 18
    for name, said, peak_kb in answers:
        assert ("found no header" if name == "rows above the header" else "limit") in (said or ""), name
        assert peak_kb < MOST_KB, name
