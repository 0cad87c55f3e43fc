all: elasticity.csv share.png income.txt

elasticity.csv share.png &: households.csv fit.py
	python fit.py

income.txt: households.csv
	tail -n +2 households.csv | cut -d, -f1 | sort -g | sed -n 118p > income.txt
