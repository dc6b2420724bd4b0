import pytest

WHOLE = "2dfdad5d6f" * 4


@pytest.mark.parametrize("spellings", [(WHOLE[:7], WHOLE), (WHOLE, WHOLE[:7])])
def test_a_commit_is_one_however_imported_files_spell_it(site, spellings):
    for model, commit in enumerate(spellings):
        path = site.folder / f"{model}.csv"
        row = f"{commit},2026-01-01T00:00:00Z,m{model},latency_ms,1"
        path.write_text(f"commit,commit_time,model,metric,value\n{row}\n")
        site.client("import", path)
    assert [row["commit"] for row in site.json("history")["results"]] == [WHOLE, WHOLE]
