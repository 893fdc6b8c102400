measure: [my_camera]
slm: {correct: false}
