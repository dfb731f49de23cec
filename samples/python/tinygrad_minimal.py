import zcopy
from tinygrad_memory import bind, workspace

x, y = zcopy.empty(1024), zcopy.empty(1024)
step = bind(lambda tensor: 2 * tensor, [x], y)
for value in (1, 2, 21):
    x[:] = value
    step()
print(workspace.device_name, y[0])
