"""Speed tricks. Each gives the same result as the plain form that it stands for.

`flat` keeps a Keras model's weights in one vector. `plain` runs a small policy in NumPy, if it has
found that to match the network. `thin` and `convolution` are other forms of single layers, whose
gradients `gradients` attaches. Functions are compiled by `tfrl.device.Compiled`.
"""
