// What stands around a frontend in production: an ingress, and an OIDC issuer.

import { createHash, generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { pipeline } from "node:stream";
import { text } from "node:stream/consumers";

/** @param {import("node:http").RequestListener} listener */
export async function serve(listener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return { server, url: `http://127.0.0.1:${port}` };
}

/**
 * Gives each request to the next of its frontends.
 *
 * @param {string[]} frontends
 */
export async function startIngress(frontends) {
  let turn = 0;
  const { server, url } = await serve((incoming, outgoing) => {
    const { method, headers } = incoming;
    const forwarded = request(`${ingress.frontends[turn++ % ingress.frontends.length]}${incoming.url}`, {
      method,
      headers,
    });
    forwarded.on("response", (response) =>
      pipeline(response, outgoing.writeHead(response.statusCode ?? 502, response.headers), () => {}),
    );
    forwarded.on("error", () => outgoing.destroy());
    incoming.pipe(forwarded);
  });
  const ingress = { url, frontends, cutConnections: () => server.closeAllConnections() };
  return ingress;
}

/** @param {object} value */
function encode(value) {
  return Buffer.from(JSON.stringify(value)).toString("base64url");
}

/**
 * It signs everyone in at once, with its `claims`. It insists on PKCE and on the client's secret, and takes a code once.
 *
 * @param {{id: string, secret: string}} client
 */
export async function startIssuer(client) {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  /** @type {Map<string, URLSearchParams>} */
  const codes = new Map();

  /** @param {string | null} nonce */
  const idToken = (nonce) => {
    const claims = { iss: url, aud: client.id, exp: Math.floor(Date.now() / 1000) + 300, nonce, ...issuer.claims };
    const signed = `${encode({ alg: "ES256" })}.${encode(claims)}`;
    return `${signed}.${sign("sha256", Buffer.from(signed), { key: privateKey, dsaEncoding: "ieee-p1363" }).toString("base64url")}`;
  };

  /**
   * @param {URLSearchParams} form
   * @param {string | undefined} authorization
   */
  const redeem = (form, authorization) => {
    const asked = codes.get(form.get("code") ?? "");
    codes.delete(form.get("code") ?? "");
    const challenge = createHash("sha256")
      .update(form.get("code_verifier") ?? "")
      .digest("base64url");
    const fits = asked?.get("code_challenge") === challenge && asked.get("redirect_uri") === form.get("redirect_uri");
    const isClient = authorization === `Basic ${btoa(`${client.id}:${client.secret}`)}`;
    return fits && isClient ? { id_token: idToken(asked.get("nonce")) } : { error: "invalid_grant" };
  };

  const { url } = await serve(async (incoming, outgoing) => {
    const { pathname, searchParams } = new URL(incoming.url ?? "", url);
    if (pathname === "/authorize") {
      const back = { code: randomUUID(), state: issuer.state ?? searchParams.get("state") ?? "" };
      codes.set(back.code, searchParams);
      outgoing.writeHead(302, { location: `${searchParams.get("redirect_uri")}?${new URLSearchParams(back)}` }).end();
    } else if (pathname === "/token") {
      outgoing.end(JSON.stringify(redeem(new URLSearchParams(await text(incoming)), incoming.headers.authorization)));
    } else if (pathname === "/keys") {
      outgoing.end(JSON.stringify({ keys: [publicKey.export({ format: "jwk" })] }));
    } else {
      const endpoints = { authorization_endpoint: `${url}/authorize`, token_endpoint: `${url}/token` };
      outgoing.end(JSON.stringify({ issuer: url, jwks_uri: `${url}/keys`, ...endpoints }));
    }
  });
  /** @type {{url: string, claims: object, state?: string, idToken: (nonce: string | null) => string}} */
  const issuer = { url, claims: {}, idToken };
  return issuer;
}
