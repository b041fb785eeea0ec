# Half of the classes first and then 5 tasks of 10, with 20 stored images of each class.
extends: pycil-cifar100.yaml
name: pycil-cifar100-b50
scenario: {first_task: 50, tasks: 6}
memory: {per_class: 20}
