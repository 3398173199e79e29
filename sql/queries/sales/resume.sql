-- Resumes sale $1. The caller has released any hold on expiry.
UPDATE sales SET paused = false WHERE number = $1
