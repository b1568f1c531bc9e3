import re


def test_the_demo_finds_its_boats_and_says_where_to_look(dynbg, tmp_path):
    result = dynbg("demo", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert float(re.search(r"F-measure ([\d.]+\d)", result.stdout)[1]) > 0.85
    places = re.findall(r"dynbg-demo/[\w./-]+", result.stdout)
    assert len(places) >= 4
    assert all((tmp_path / place).exists() for place in places)
