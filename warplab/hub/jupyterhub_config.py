# The settings of this class's JupyterHub. The file is yours: Warplab never replaces it.
# After a change, start `warplab hub` again.

from warplab.hub.settings import configure

c = get_config()  # type: ignore[name-defined]  # noqa: F821

configure(
    c,
    group="warplab",  # the Unix group whose members may log in, with their Unix passwords
    course=None,  # or the path of a course folder of your own, to hand out in place of Warplab's
)

# Any setting of JupyterHub may follow, and wins over Warplab's. For example:
#
# Another port. Keep to 127.0.0.1, behind HTTPS or SSH: this address carries passwords in clear.
# c.JupyterHub.bind_url = "http://127.0.0.1:8000"
#
# Who may stop, start and OPEN the learners' servers:
# c.Authenticator.admin_users = {"teacher"}
#
# The GPU that the class uses:
# c.Spawner.environment["CUDA_VISIBLE_DEVICES"] = "1"
