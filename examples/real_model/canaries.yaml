# Short questions, since the model runs on one CPU core.
canaries:
  - {id: capital, family: facts, input: "What is the capital of France?", expect: {contains: Paris}}
  - {id: sum, family: facts, input: "What is 2 + 2?", expect: {contains: 4}}
  - {id: sky, family: facts, input: "What color is the sky?"}
  - {id: greeting, family: chat, input: "Hello!"}
  - {id: identity, family: chat, input: "Who are you?"}
  - {id: parcel, family: chat, input: "My parcel is late. What should I do?"}
