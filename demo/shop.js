import { formatMoney } from "/format.js";

const amount = document.getElementById("amount");
if (amount) amount.textContent = formatMoney(amount.dataset.amount, amount.dataset.currency);
