"""Speed tricks. Each gives the same result as the plain form that it stands for."""
