import sys
from types import SimpleNamespace

import pytest

from sepgpu import cli


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Run the command line in this process, in a scratch folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli, "gc", SimpleNamespace(set_threshold=id, freeze=list))

    def invoke(*arguments):
        monkeypatch.setattr(sys, "argv", ["sepgpu", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            cli.main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=end.value.code, out=out, err=err, text=" ".join(out.split()))

    return invoke
