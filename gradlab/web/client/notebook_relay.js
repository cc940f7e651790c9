// Runs in the notebook's own page, for publish/html/relay.py. Each request comes with a port to answer on.

export default {
  initialize({ model }) {
    const ports = new Map();
    const mine = model.get("relay_name");

    function onRequest({ data, ports: [port] }) {
      if (data?.gradlab?.relay !== mine || !port) return;
      const id = crypto.getRandomValues(new Uint32Array(2)).join(); // Another tab may hear the answer too.
      ports.set(id, port);
      try {
        model.send({ id, output: data.gradlab.output, message: data.message });
        port.postMessage({ stage: "relayed" });
      } catch {
        port.postMessage({ stage: "closed" }); // A widget outlives the kernel that made it.
      }
    }

    model.on("msg:custom", (news) => {
      ports.get(news.id)?.postMessage(news);
      if (news.stage !== "heard") ports.delete(news.id);
    });
    addEventListener("message", onRequest);
    return () => removeEventListener("message", onRequest);
  },
};
