import asyncio

import pytest
from distributed import Security
from distributed.comm import CommClosedError, connect, listen

import dynbg_batch.pipeline.cluster  # noqa: F401


def test_a_broken_connection_leaves_the_others_whole():
    async def talk():
        security, accepted = Security.temporary(), asyncio.Queue()
        async with listen("tls://127.0.0.1", accepted.put, **security.get_listen_args("scheduler")) as listener:

            async def pair():
                near = await connect(listener.contact_address, **security.get_connection_args("client"))
                return near, await accepted.get()

            (sound, its_peer), (broken, gone) = await pair(), await pair()
            gone.abort()
            with pytest.raises(CommClosedError):
                for _ in range(1000):
                    await broken.write("anyone there?")
            reading = asyncio.create_task(sound.read())
            await asyncio.sleep(0)  # the stale error shows only in a read that has to wait
            await its_peer.write("still here")
            assert await reading == "still here"
            await asyncio.gather(sound.close(), its_peer.close())

    asyncio.run(talk())
