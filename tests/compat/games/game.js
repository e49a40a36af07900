// A game written for @google-cloud/agones-sdk, which makes every call. Its argument names the package to load.
const assert = require("node:assert/strict");
const { EventEmitter, on } = require("node:events");
const AgonesSDK = require(process.argv[2]);

async function main() {
  const sdk = new AgonesSDK();
  await sdk.connect();
  sdk.health((error) => assert.ifError(error));
  const watch = new EventEmitter();
  const updates = on(watch, "update");
  const receiveUpdate = async () => (await updates.next()).value[0];
  sdk.watchGameServer((server) => watch.emit("update", server), (error) => watch.emit("error", error));
  await sdk.setAnnotation("uid", (await receiveUpdate()).objectMeta.uid);
  await sdk.setLabel("created", String((await sdk.getGameServer()).objectMeta.creationTimestamp));

  await sdk.ready();
  await sdk.reserve(600);
  await sdk.allocate();
  while ((await receiveUpdate()).status.state !== "Allocated");

  if (process.env.FEATURE_GATES.includes("PlayerTracking=true")) {
    await sdk.alpha.setPlayerCapacity(8);
    assert.equal(await sdk.alpha.getPlayerCapacity(), 8);
    assert.equal(await sdk.alpha.playerConnect("1234"), true);
    assert.equal(await sdk.alpha.isPlayerConnected("1234"), true);
    assert.deepEqual(await sdk.alpha.getConnectedPlayers(), ["1234"]);
    assert.equal(await sdk.alpha.playerDisconnect("1234"), true);
    assert.equal(await sdk.alpha.getPlayerCount(), 0);
  }

  await sdk.beta.setCounterCapacity("rooms", 20);
  await sdk.beta.setCounterCount("rooms", 5);
  await sdk.beta.incrementCounter("rooms", 3);
  await sdk.beta.decrementCounter("rooms", 1);
  assert.equal(await sdk.beta.getCounterCount("rooms"), 7);
  await assert.rejects(sdk.beta.incrementCounter("rooms", 14), /out of range/);

  await sdk.beta.setListCapacity("players", 30);
  await sdk.beta.appendListValue("players", "ada");
  await sdk.beta.deleteListValue("players", "test0");
  assert.deepEqual(await sdk.beta.getListValues("players"), ["test1", "test2", "ada"]);
  assert.equal(await sdk.beta.getListCapacity("players"), 30);

  await sdk.shutdown();
  sdk.close();
  // close() leaves the watch's socket open, which would keep Node running.
  process.exit(0);
}

main();
