from ecc_state.records import Spec, Worker


def a_worker(name="api", *, agent=None, mode="interactive", **fields):
    spec = Spec(task="Do it", agent=agent, command=None if agent else "true", mode=mode)
    places = dict.fromkeys(("repo", "git_dir", "worktree", "coordination", "tmux_socket"), "/nowhere")
    identity = {"uid": name, "id": f"s/{name}", "session_id": "s", "run": "r", "name": name, "slug": name}
    rest = {"position": 1, "spec": spec, "base": "0" * 40, "branch": name, "created_at": "2027-01-01T00:00:00.000Z"}
    return Worker(**identity | places | rest | fields)
