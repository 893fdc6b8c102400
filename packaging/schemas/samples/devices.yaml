# What a driver needs before it reads the rest of its entry. Nothing is opened.
any: {port: /dev/my_port, address: "unix:my_socket", pitch: 1 um}
scpi:
  parameters: {my_setting: {read: "A?"}}
  meter: {my_channel: {read: "A?"}}
scpi-source:
  parameters: {my_setting: {read: "A?"}}
  emission: {read: "A?", write: "A {}"}
