// Signs in with the secret that is typed, or with the one in the link.
const form = document.getElementById("login");
const field = document.getElementById("secret");

async function signIn(secret) {
  const response = await fetch("/login", { method: "POST", body: secret });
  if (response.ok) location.reload();
  else document.getElementById("refusal").textContent = await response.text();
}

function useLink() {
  const secret = new URLSearchParams(location.hash.slice(1)).get("secret");
  if (!secret) return;
  history.replaceState(null, "", location.href.split("#")[0]);
  signIn(secret);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(field.value);
});
addEventListener("hashchange", useLink);
useLink();
