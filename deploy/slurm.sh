#!/bin/bash
# Runs a study on every node of a Slurm job, and requeues the job until the study is finished. See docs/cluster.md.
#
#     sbatch --nodes 4 --cpus-per-task 16 --gpus-per-node 4 --time 4:00:00 deploy/slurm.sh spec.yaml --out /shared/study
#
#SBATCH --job-name=cil-bench
#SBATCH --ntasks-per-node=1
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@60
set -u

RAY_AUTH_TOKEN=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
export RAY_AUTH_TOKEN
# Jobs that share a node get different ports, below those that Ray and the system hand out.
export HEAD=$SLURMD_NODENAME:$((7000 + SLURM_JOB_ID % 2000))
export SRUN_CPUS_PER_TASK=${SLURM_CPUS_PER_TASK:-1}

# shellcheck disable=SC2016  # Each node expands these itself.
srun --kill-on-bad-exit=0 --wait=0 bash -c '
    [[ $SLURM_NODEID == 0 ]] && role=--head
    exec cil-bench node "$HEAD" ${role:-} --cpus "$SRUN_CPUS_PER_TASK"' &

settings=(--set resources.wait_seconds=300)
# Without GPUs in the job, `auto` would wait for one.
[[ -n ${SLURM_JOB_GPUS:-} ]] || settings+=(--set resources.gpus=0)
cil-bench run --address "$HEAD" "${settings[@]}" "$@" &
driver=$!

requeue() {
    kill -TERM $driver
    wait $driver
    scontrol requeue "$SLURM_JOB_ID"
    exit
}
trap requeue USR1
wait $driver
