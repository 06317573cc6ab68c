"""Images through the HTTP API and its client."""

import pytest

from hookstead import InvalidError, NotFoundError
from hookstead.client import Client
from support.images import image, png


async def test_the_largest_image_goes_up_and_comes_back(daemon):
    large, thread = image(0, 1290), daemon.thread()
    async with Client(daemon.url, daemon.token) as client:
        assert (await client.run(thread, "Look.", images=[large, image()])).text == "Look."
        prompt = (await client.get_messages(thread, order="asc")).messages[0]
        assert prompt.images == (large, image())
        assert (await client.image(thread, large.id)).data == large.data
        with pytest.raises(InvalidError, match="without its bytes"):
            await client.send(thread, "Again.", images=prompt.images)
        with pytest.raises(NotFoundError, match="has no image"):
            await client.image(daemon.thread(), large.id)


def test_it_is_served_as_what_its_bytes_are(daemon):
    path = f"/threads/{daemon.thread()}/images"
    sent = daemon.http.post(path, content=png(), headers={"Content-Type": "text/html"}).json()
    headers = daemon.http.get(f"{path}/{sent['id']}").headers
    assert (headers["content-type"], headers["x-content-type-options"]) == ("image/png", "nosniff")


def test_bad_ones_are_refused_and_store_nothing(daemon):
    thread, post = daemon.thread(), daemon.http.post
    theirs = post(f"/threads/{daemon.thread()}/images", content=png()).json()["id"]
    replies = [
        post(f"/threads/{thread}/images", content=b"<svg onload='alert(1)'/>"),
        post(f"/threads/{thread}/images", content=png() + bytes(5_000_000)),
        post("/threads/nowhere/images", content=png()),
        post(f"/threads/{thread}/messages", json={"content": "Hi.", "images": [theirs]}),
        post(f"/threads/{thread}/messages", json={"content": "Hi.", "images": ["\0"] * 21}),
    ]
    assert [reply.status_code for reply in replies] == [400, 400, 404, 404, 400]
    assert daemon.texts(thread) == []
