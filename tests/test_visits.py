from support import verdict

from streamwatch.alerts.visits import AlertsInMemory, record


def alerts_after(*verdicts):
    repository = AlertsInMemory()
    for each in verdicts:
        record(each, repository)
    return repository.related(verdict(None), -1e9, 1e9)


def test_tracks_with_short_gaps_are_one_visit_that_shows_its_best_sighting():
    [alert] = alerts_after(*(verdict("Ada", n, 25 * n, 25 * n + 2, score=9 if n == 3 else 5) for n in range(10)))
    assert (alert.best.start, alert.best.end, alert.best.track) == (0, 227, 3)
    assert len(alert.sightings) == 3


def test_a_long_gap_another_person_or_another_camera_is_another_visit():
    assert (
        len(
            alerts_after(
                verdict("Ada"), verdict("Ada", 2, 31.5, 33), verdict("Grace", 3), verdict("Ada", source="yard")
            )
        )
        == 3
    )


def test_contradiction_withdraws_and_new_evidence_restores_under_the_same_id():
    repository, seen = AlertsInMemory(), []
    for person in "Ada", None, "Ada":
        record(verdict(person, final=False), repository)
        [alert] = repository.related(verdict(None), 0, 1)
        seen.append((alert.id, alert.state, len(repository.standing())))
    assert seen == [(alert.id, "open", 1), (alert.id, "withdrawn", 0), (alert.id, "open", 1)]


def test_an_alert_stands_while_another_track_upholds_it():
    [alert] = alerts_after(verdict("Ada", 1), verdict("Ada", 2, score=9, final=False), verdict(None, 2))
    assert (alert.state, alert.best.track) == ("open", 1)


def test_a_track_that_changes_its_mind_moves_its_alert():
    alerts = alerts_after(verdict("Ada", final=False), verdict("Grace"))
    assert [(alert.best.person, alert.state) for alert in alerts] == [("Ada", "withdrawn"), ("Grace", "open")]


def test_a_repeated_verdict_changes_nothing():
    [alert] = alerts_after(verdict("Ada"), verdict("Ada"))
    assert len(alert.sightings) == 1
