SELECT epoch, last_change FROM sales JOIN logs ON sale = number WHERE number = $1
