"""What the driver does about its workers, without any."""

from cil_bench.schedule.executors import inline


def test_a_trial_that_keeps_killing_its_worker_fails_alone(study, monkeypatch):
    def run(self, coordinator, *arguments):
        take = coordinator.take

        def surviving_job():
            while (job := take()) and len(job.trial.parts) > 1:
                coordinator.lose(job, "ActorDiedError")
            return job

        coordinator.take = surviving_job
        run_inline(self, coordinator, *arguments)

    run_inline = inline.InlineExecutor.run
    monkeypatch.setattr(inline.InlineExecutor, "run", run)
    output = study.write(methods=["lwf", "finetune"]).run(status=1)
    assert output.count("Continuing from the last checkpoint") == 2 and "its worker died 3 times in a row" in output
    assert study.table().status.tolist() == ["failed", "finished"]
