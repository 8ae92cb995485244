"""A class on one server, with JupyterHub. See docs/hub.md.

jupyterhub_config.py  the instructor's file, which `warplab hub` copies once
settings              Warplab's settings of the hub, which that file applies
readiness             what must be true of the machine before the hub starts
learner               starts one learner's server, as that learner
proxy                 the hub's front door
"""
