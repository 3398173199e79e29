-- Whether epoch $2 of sale $1 is closed, or about to be.
SELECT $2 < epoch OR $2 <= stale_epoch FROM sales WHERE number = $1
