import json
import subprocess
import sys
import threading

from csv_rows import read_csv
from llm_double import honest
from text_graphs import write_graph


def test_help_imports_no_torch():
    code = "import sys, umbel.cli.explain; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_killed_run_resumes_without_paying_twice(cli, server, encoder, tmp_path):
    data = write_graph(tmp_path / "graph", change=lambda row: row | {"label": f"={row['label']}"})
    arguments = ["explain", "--data", data, "--budget", 12, "--llm", server.url, "--encoder", encoder]
    arguments += ["--concurrency", 1, "--out", out := tmp_path / "out"]
    seventh, killed = threading.Event(), threading.Event()

    def hang_on_the_seventh(request):
        if len(server.texts) == 7:
            seventh.set()
            killed.wait(60)
        return honest(request)

    server.reply = hang_on_the_seventh
    with subprocess.Popen([sys.executable, "-m", "umbel", *map(str, arguments)]) as process:
        reached = seventh.wait(300)
        process.kill()
    killed.set()
    assert reached
    assert not out.exists()

    assert "12 LLM calls (6 paid for earlier, 0 failed)" in cli(*arguments).stdout
    assert (len(server.texts), len(set(server.texts))) == (13, 12)
    rows, result = read_csv(out / "predictions.csv"), json.loads((out / "result.json").read_text())
    assert list(rows[0])[:4] == ["id", "prediction", "confidence", "explained"]
    assert (len(rows), sum(row["explained"] == "1" for row in rows), result["llm_calls"]) == (150, 12, 12)
    assert all(row["prediction"].startswith("'=") for row in rows)
    assert 0 < sum(result["seconds"].values()) - result["seconds"]["total"] <= result["seconds"]["total"]
