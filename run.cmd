@echo Warplab does not run on Windows itself: Triton is made only for Linux. 1>&2
@echo Use WSL2, where your GPU works too: see docs\installing.md. 1>&2
@exit /b 1
