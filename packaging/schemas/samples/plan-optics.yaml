set: {object: my_object, task: my_task}
