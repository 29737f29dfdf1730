from heal_observe.health import Health, read_health, write_health


def test_health_is_read_back_past_damaged_and_newer_files(tmp_path):
    health = Health("sink", "http/../x", events=3, pending=2)
    write_health(tmp_path, health)
    (tmp_path / "health/sink-cut.json").write_text("{")
    (tmp_path / "health/sink-new.json").write_text('{"format_version": 2, "kind": "sink", "name": "new"}')
    assert read_health(tmp_path) == [health]
